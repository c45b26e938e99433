"""What the machine's buffer handles are used for."""

from hlsl import abi

DESCRIPTORS = 1  # These two are as hlsl.abi describes them, and whoever replays binds them.
BINDINGS = 2

# The pipeline's own.
BATCH = 3
DRAWS = 4
PROGRAMS = 5
STREAMS = 6
DYNAMIC = 7
VIEWPORTS = 8
CLUSTERS = 9
VERTICES = 10
PRIMITIVES = 11
UNCUT_INDICES = 12
CLUSTER_BOUNDS = 13
SOURCE, RESULT = 14, 15  # Of blits and conversions.

OBSERVED = range(16, 32)  # Free for observers and instrumented shaders.

# Of the stages that hand on their primitives in arrays (`producers`).
STAGE_OUTPUT = 32
STAGE_INPUT = 33
STAGE_INVOCATIONS = 34
STAGE_REQUEST = 35
LISTED_VERTICES = 36
LISTED_CORNERS = 37
EMITTED = abi.EMITTED
GROUP_RESULTS, PAYLOADS = abi.GROUP_RESULTS, abi.PAYLOADS

RAY_TABLES, RAY_ENTRIES, RAY_FAULTS = 41, 42, 43
STRIP_ENDS, STRIP_CORNERS = 44, 45
TILE_ORDER, TILE_CLEARS = 46, 47

FIRST_RESOURCE = 48
