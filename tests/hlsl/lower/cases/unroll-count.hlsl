// expect: 4 4 2 3
// [unroll(N)] ends a loop after N iterations, whatever its condition says.

float4 main(float4 pos : SV_Position) : SV_Target
{
    int ten = pos.x + 10, sum = 0, fewer = 0, skipping = 0, i;
    [unroll(4)] for (i = 0; i < ten; i++) sum++;
    [unroll(2 * 4)] while (fewer < ten / 5) fewer++;
    [unroll(3)] do { skipping++; continue; } while (true);
    return float4(sum, i, fewer, skipping);
}
