"""Reading and ticking the `tasks.md` of spec-kit, Kiro and OpenSpec."""
