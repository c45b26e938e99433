#include "mesh.hlsli"

float4 PSMain(Surface surface) : SV_Target
{
    float3 n = normalize(surface.normal);
    float3 v = normalize(eye - surface.position);
    float3 h = normalize(toSun + v);
    float diffuse = saturate(dot(n, toSun));
    float facing = dot(n, h);
    float specular = pow(facing, 12.5 / roughness);
    return float4(color * (0.25 + diffuse) + 0.6 * specular, 1);
}
