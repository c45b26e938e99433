#include "frame.hlsli"
#include "fullscreen.hlsli"

Texture2D scene : register(t0);
Texture2D bloom : register(t1);

static const float kExposure = 1.5;
static const float kBloom = 0.4;

// Rolls highlights off towards white, and deepens the shadows a little.
float3 filmic(float3 light)
{
    float3 compressed = light / (light + 1);
    return lerp(compressed, smoothstep(0, 1, compressed), 0.55);
}

float4 PSMain(Screen screen) : SV_Target
{
    float3 light = scene[uint2(screen.position.xy)].rgb;
    float3 halo = bloom.Sample(clampSampler, screen.uv).rgb;
    float2 fromCentre = screen.uv - 0.5;
    float vignette = 1 - 0.8 * dot(fromCentre, fromCentre);
    light = (light + halo * kBloom) * vignette * kExposure;
    float3 color = pow(filmic(light), 1 / 2.2);
    return float4(color, 1);
}
