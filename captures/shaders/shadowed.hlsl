#include "mesh.hlsli"

Texture2D<float> shadowMap : register(t1);

static const float kShadowBias = 0.0;

float4 PSMain(Surface surface) : SV_Target
{
    float3 n = normalize(surface.normal);
    float3 at = shadowCoordinates(surface.position);
    float depth = at.z - kShadowBias;
    float lit = shadowMap.SampleCmpLevelZero(shadowSampler, at.xy, depth);
    lit = any(saturate(at.xy) != at.xy) ? 1 : lit;
    float diffuse = saturate(dot(n, toSun)) * lit;
    return float4(color * (0.2 + diffuse), 1);
}
