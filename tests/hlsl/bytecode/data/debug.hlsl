// -T ps_6_0 -E Shade -D GAIN=2 -Zpr -Zi
float4 Shade() : SV_Target { return GAIN; }
