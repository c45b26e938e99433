// -T cs_6_0
RWStructuredBuffer<uint> results : register(u0);

uint first_factor(uint n)
{
    [loop] for (uint a = 2; a < n; a++)
    {
        [loop] for (uint b = a; b < n; b++)
        {
            if (a * b == n) return a;
            if (a * b > n) break;
        }
    }
    return n;
}

[numthreads(4, 1, 1)]
void main(uint id : SV_GroupIndex)
{
    results[id] = first_factor(id * 2 + 9);

    uint a = 1, b = 2;
    [loop] for (uint i = 0; i < id; i++) { uint t = a; a = b; b = t; }
    results[4 + id] = a * 10 + b;
    results[8 + id] = WaveActiveSum(a);  // Every lane is back from the loop.

    switch (id)
    {
        case 0: results[12] = WaveActiveCountBits(true); break;
        case 1: case 3: results[12 + id] = WaveActiveCountBits(true); break;
        default: results[14] = 99;
    }
}
