#pragma once

struct Screen
{
    float4 position : SV_Position;
    float2 uv : TEXCOORD;
};

// One triangle that covers the screen, on the far plane.
Screen VSFullScreen(uint vertex : SV_VertexID)
{
    Screen screen;
    screen.uv = float2(vertex << 1 & 2, vertex & 2);
    screen.position = float4(screen.uv * float2(2, -2) + float2(-1, 1), 1, 1);
    return screen;
}
