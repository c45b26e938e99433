Texture2D scene : register(t0);
RWTexture2D<float4> result : register(u0);

static const int kGroup = 64;
static const int kRadius = 4;

// The group's run of pixels, with a margin at each end.
groupshared float3 row[kGroup + 2 * kRadius];

float3 fetch(int x, int y)
{
    int width, height;
    scene.GetDimensions(width, height);
    return scene[int2(clamp(x, 0, width - 1), y)].rgb;
}

[numthreads(kGroup, 1, 1)]
void CSMain(uint2 pixel : SV_DispatchThreadID, uint thread : SV_GroupIndex)
{
    row[thread] = fetch(pixel.x - kRadius, pixel.y);
    if (thread < 2 * kRadius)
        row[thread + kGroup] = fetch(pixel.x - kRadius + kGroup, pixel.y);

    float3 sum = 0;
    for (int tap = 0; tap <= 2 * kRadius; tap++)
        sum += row[thread + tap];
    result[pixel] = float4(sum / (2 * kRadius + 1), 1);
}
