#include "mesh.hlsli"

float4 PSMain(Surface surface) : SV_Target
{
    float3 n = normalize(surface.normal);
    float diffuse = saturate(dot(n, toSun));
    return float4(color * (0.2 + diffuse), 1);
}
