"""The one gateway to the git executable."""
