#include "atmosphere.hlsli"
#include "mesh.hlsli"

Texture2D albedoMap : register(t0);
Texture2D<float> shadowMap : register(t1);

static const float kBrightness = 1.0;
static const float kPi = 3.14159265;

// The share of microfacets that face along the half vector.
float ggx(float nDotH, float roughness)
{
    float alpha = roughness * roughness;
    float d = nDotH * nDotH * (alpha * alpha - 1) + 1;
    return alpha * alpha / (kPi * d * d);
}

float3 fresnel(float3 headOn, float cosine)
{
    float grazing = 1 - cosine;
    float squared = grazing * grazing;
    return lerp(headOn, 1, squared * squared * grazing);
}

float sunVisibility(float3 position)
{
    float3 at = shadowCoordinates(position);
    return shadowMap.SampleCmpLevelZero(shadowSampler, at.xy, min(at.z, 1));
}

float3 surroundings(float3 direction)
{
    float3 ground = float3(0.2, 0.13, 0.1);
    return lerp(ground, skyColor(direction), smoothstep(-roughness * 0.5, 0.02, direction.y));
}

float4 PSMain(Surface surface) : SV_Target
{
    float3 albedo = color * albedoMap.Sample(wrapSampler, surface.uv).rgb;
    float3 n = normalize(surface.normal);
    float3 v = normalize(eye - surface.position);
    float3 h = normalize(toSun + v);

    float3 diffuse = albedo * (1 - metalness);
    float3 headOn = lerp(0.04, albedo, metalness);
    float highlight = ggx(saturate(dot(n, h)), roughness);
    float sun = saturate(dot(n, toSun)) * sunVisibility(surface.position);
    float3 light = (diffuse / 2 + headOn * highlight) * kSunlight * sun;

    float3 ambient = lerp(float3(0.2, 0.13, 0.12), float3(0.17, 0.2, 0.36), n.y * 0.5 + 0.5);
    float3 reflection = fresnel(headOn, saturate(dot(n, v))) * surroundings(reflect(-v, n));
    light += diffuse * ambient + reflection * (1 - roughness) + albedo * glow;

    float fog = smoothstep(10, 55, distance(eye, surface.position));
    return float4(lerp(light * kBrightness, skyColor(-v), fog), 1);
}
