cbuffer Blur : register(b0)
{
    float2 direction;
};

Texture2D source : register(t0);
RWTexture2D<float4> result : register(u0);
SamplerState clampSampler : register(s0);

static const float kThreshold = 1.2;

float2 texelSize()
{
    float2 size;
    result.GetDimensions(size.x, size.y);
    return 1 / size;
}

[numthreads(16, 4, 1)]
void CSExtract(uint2 texel : SV_DispatchThreadID)
{
    float3 light = source.SampleLevel(clampSampler, (texel + 0.5) * texelSize(), 0).rgb;
    result[texel] = float4(clamp(light - kThreshold, 0, 12), 1);
}

[numthreads(16, 4, 1)]
void CSBlur(uint2 texel : SV_DispatchThreadID)
{
    float2 size = texelSize();
    float4 sum = 0;
    for (int tap = -4; tap <= 4; tap++)
    {
        float2 uv = (texel + 0.5 + direction * tap * 1.5) * size;
        float weight = exp2(-0.3 * tap * tap);
        sum += float4(source.SampleLevel(clampSampler, uv, 0).rgb, 1) * weight;
    }
    result[texel] = sum / sum.a;
}
