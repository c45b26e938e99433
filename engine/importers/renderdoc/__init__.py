"""RenderDoc captures. `load.import_renderdoc` reads one; `launch.capture_program` makes one."""
