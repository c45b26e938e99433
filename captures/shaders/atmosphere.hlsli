#pragma once
#include "frame.hlsli"

static const float3 kSunlight = float3(4.6, 2.9, 1.6);

float3 skyColor(float3 direction)
{
    float towardsSun = saturate(dot(direction, toSun) * 0.5 + 0.5);
    float3 horizon = lerp(float3(0.42, 0.2, 0.34), float3(1.7, 0.62, 0.2), towardsSun * towardsSun);
    float haze = 1 - saturate(direction.y);
    haze *= haze * haze;
    return lerp(float3(0.02, 0.07, 0.26), horizon, haze * haze * haze);
}
