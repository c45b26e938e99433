#include "frame.hlsli"
#include "fullscreen.hlsli"

Texture2D scene : register(t0);
Texture2D noise : register(t1);

// Texels of noise from one pixel to the next.
static const float kStride = 37;
static const float kStrength = 0.05;

float4 PSMain(Screen screen) : SV_Target
{
    float3 color = scene[uint2(screen.position.xy)].rgb;
    float2 at = screen.position.xy * kStride / 1024;
    float3 grain = 0;
    for (int layer = 0; layer < 4; layer++)
        grain += noise.SampleLevel(wrapSampler, at + layer * 0.25, 0).rgb - 0.5;
    return float4(color + grain * kStrength, 1);
}
