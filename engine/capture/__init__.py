"""The immutable capture model. It is Direct3D 12's, with room for Vulkan and Direct3D 11.

Objects refer to each other by integer id, from one id space in which 0 is null. Enum values are
those of d3d12.h. Nothing here checks that a capture makes sense: replay reports what does not.
"""
