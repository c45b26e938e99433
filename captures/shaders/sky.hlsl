#include "atmosphere.hlsli"
#include "fullscreen.hlsli"

float4 PSMain(Screen screen) : SV_Target
{
    float4 far = mul(clipToWorld, float4(screen.uv * float2(2, -2) + float2(-1, 1), 1, 1));
    float3 direction = normalize(far.xyz / far.w - eye);
    return float4(skyColor(direction), 1);
}
