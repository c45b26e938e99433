// -T cs_6_5
RaytracingAccelerationStructure scene;
RWBuffer<uint> hits;

[numthreads(1, 1, 1)]
void main()
{
    RayQuery<RAY_FLAG_NONE> query;
    query.TraceRayInline(scene, 0, 255, (RayDesc)1);
    hits[0] = query.Proceed();
}
