"""The parts of render_scenes.py."""
