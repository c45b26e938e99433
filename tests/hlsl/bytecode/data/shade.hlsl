// -T ps_6_0
Texture2D<float4> layers[4] : register(t2, space1);
SamplerState smooth;
cbuffer Material { float4 tint; uint layer; };

float4 main(float4 position : SV_Position, centroid float2 uv[2] : UV, bool front : SV_IsFrontFace)
    : SV_Target
{
    clip(uv[layer & 1].x);
    float4 color = layers[layer].Sample(smooth, uv[0], int2(1, -1)) * tint;
    return front ? color : ddx_fine(color);
}
