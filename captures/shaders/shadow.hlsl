#include "frame.hlsli"

cbuffer Object : register(b1)
{
    float4x4 world;
};

float4 VSMain(float3 position : POSITION) : SV_Position
{
    return mul(worldToShadow, mul(world, float4(position, 1)));
}
