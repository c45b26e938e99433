"""Flattened IR straight to x86-64 with AVX2, several times sooner than LLVM gets there.

A vector register holds eight lanes, an *octet*. Each stretch of lane-by-lane work is a *run*: it is
selected once, for one octet, and loops over the wave, two octets at a time. So the pressure on
registers does not grow with the lane count. Whatever is uniform, or looks across lanes, goes in the
*sections* between runs. Registers are allocated within a run or a section, and a value that
outlives one has a *home* in the frame.

| Module | Job |
|---|---|
| `encoding`, `instructions` | Bytes, and the forms that are made of them |
| `selection` | Virtual registers, and which section each instruction joins |
| `vectors`, `scalars`, `lanes`, `memory`, `tiles` | The instructions for each IR operation |
| `stores` | Which stores to variables can be left out |
| `allocation` | Real registers, and the code |
| `function` | Jumps, calls, barriers and the frame |
| `crew` | The code in which threads wait for a call, which the IR cannot express |

It leaves to LLVM what is rare and has no short form, such as 64-bit integers that vary.
"""
