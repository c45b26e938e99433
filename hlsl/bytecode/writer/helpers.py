"""Functions that lifted text defines, for instructions that HLSL has no one expression for."""

from string import Template

from hlsl.bytecode.writer.resources import MULTISAMPLED, Resource
from hlsl.reflection import Shape

# $n is the width of the vectors, and is empty for scalars.
_HELPERS = {
    "extract_bits": """
uint$n extract_bits(uint$n width, uint$n offset, uint$n value)
{
    return value >> (offset & 31u) & (1u << (width & 31u)) - 1u;
}""",
    "extract_signed_bits": """
int$n extract_signed_bits(uint$n width, uint$n offset, int$n value)
{
    int$n size = int$n(width & 31u), first = int$n(offset & 31u);
    int$n above = max(32 - size - first, 0);
    return select(size == 0, size, value << above >> above + first);
}""",
    "insert_bits": """
uint$n insert_bits(uint$n width, uint$n offset, uint$n value, uint$n base)
{
    uint$n mask = (1u << (width & 31u)) - 1u << (offset & 31u);
    return value << (offset & 31u) & mask | base & ~mask;
}""",
    "count_from_top": """
uint$n count_from_top(uint$n bit)
{
    return select(bit == 0xffffffffu, bit, 31u - bit);
}""",
    "masked_differences": """
uint$n masked_differences(uint$n reference, uint$n source, uint$n sum)
{
    for (uint shift = 0; shift < 32; shift += 8)
    {
        int$n a = int$n(reference >> shift & 255u), b = int$n(source >> shift & 255u);
        sum += uint$n(select(a == 0, a, abs(a - b)));
    }
    return sum;
}""",
    "double_bits": """
uint2 double_bits(double value)
{
    uint2 bits;
    asuint(value, bits.x, bits.y);
    return bits;
}""",
    "double_as_uint64": """
uint64_t double_as_uint64(double value)
{
    uint low, high;
    asuint(value, low, high);
    return uint64_t(high) << 32 | low;
}""",
    "double2_bits": """
uint4 double2_bits(double2 value)
{
    uint4 bits;
    asuint(value.x, bits.x, bits.y);
    asuint(value.y, bits.z, bits.w);
    return bits;
}""",
}
NAMES = frozenset((*_HELPERS, "dimensions"))


def definitions(statement: str, width: int) -> list[str]:
    """Of the helpers that this text calls, for vectors of this width."""
    called = (text for name, text in _HELPERS.items() if f"{name}(" in statement)
    return [Template(text).substitute(n=width if width > 1 else "").lstrip() for text in called]


def dimensions(resource: Resource) -> str:
    """Defines `uint4 dimensions(resource, mip)`, whose w is the number of mips or samples."""
    arguments = [f"size.{lane}" for lane in "xyz"[: resource.geometry.sizes]]
    is_buffer = resource.shape in (Shape.BUFFER, Shape.RAW, Shape.STRUCTURED)
    if resource.shape in MULTISAMPLED:
        arguments.append("size.w")
    elif not (is_buffer or resource.writable):
        arguments = ["mip", *arguments, "size.w"]
    return f"""uint4 dimensions({resource.type} resource, uint mip)
{{
    uint4 size = uint4(0, 0, 0, 1);
    resource.GetDimensions({", ".join(arguments)});
    return size;
}}"""
