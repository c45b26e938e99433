"""A bare .hlsl file as a capture of one draw or one dispatch. Start at `importer.ShaderFile`."""
