#pragma once
#include "frame.hlsli"

cbuffer Object : register(b1)
{
    float4x4 world;
    float3 color;
    float roughness;
    float metalness;
    float glow;
};

struct Vertex
{
    float3 position : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD;
};

struct Surface
{
    float4 screen : SV_Position;
    float3 position : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD;
};

Surface VSMain(Vertex vertex)
{
    float4 position = mul(world, float4(vertex.position, 1));
    Surface surface;
    surface.screen = mul(viewProjection, position);
    surface.position = position.xyz;
    surface.normal = mul((float3x3)world, vertex.normal);
    surface.uv = vertex.uv;
    return surface;
}

// The point's place in the shadow map, and its depth as seen from the sun.
float3 shadowCoordinates(float3 position)
{
    float3 clip = mul(worldToShadow, float4(position, 1)).xyz;
    return float3(clip.xy * float2(0.5, -0.5) + 0.5, clip.z);
}
