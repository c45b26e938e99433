#pragma once

cbuffer Frame : register(b0)
{
    float4x4 viewProjection;
    float4x4 clipToWorld;
    float4x4 worldToShadow;
    float3 eye;
    float3 toSun;
};

SamplerState wrapSampler : register(s0);
SamplerState clampSampler : register(s1);
SamplerComparisonState shadowSampler : register(s2);
