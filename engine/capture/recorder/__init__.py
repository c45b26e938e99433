"""Writes captures with calls shaped like Direct3D 12's. Start at `recorder.Recorder`."""
