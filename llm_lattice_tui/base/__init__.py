"""What every part needs: text, paths, progress, safe writes, and the registry of kinds."""
