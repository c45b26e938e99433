// -T cs_6_6 -enable-16bit-types
struct Light { float3 color; int power; };
cbuffer Scene : register(b1) { uint pick; float2x2 turn; Light lights[2]; };
cbuffer Table : register(b2) { int4 table[2]; };
StructuredBuffer<Light> extra : register(t3);
RWByteAddressBuffer results : register(u0);

static const int primes[4] = { 2, 3, 5, 7 };
groupshared int lowest;
groupshared float squares[2][2];

[numthreads(4, 1, 1)]
void main(uint id : SV_GroupIndex)
{
    if (id == 0) lowest = 0;
    squares[id / 2][id % 2] = id * id;
    GroupMemoryBarrierWithGroupSync();
    InterlockedMin(lowest, -primes[id]);
    results.InterlockedAdd(0, id);
    GroupMemoryBarrierWithGroupSync();
    if (id != 0) return;

    uint local[3] = { 10, 20, 30 };
    local[pick] += 5;
    results.Store4(4, uint4(lowest, asuint(squares[pick][pick]), local[1], table[pick].z));
    results.Store3(20, uint3(asuint(turn._m01), lights[1].power, extra[pick].power));
    results.Store<uint64_t>(32, uint64_t(pick + 2) << 33 | firstbithigh(pick * 256));
    results.Store<half2>(40, half2(pick, -2) * 0.5h);
    results.Store<int>(44, int(double(pick) / 4.0 * -10.0));
}
