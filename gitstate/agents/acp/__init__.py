"""The backend for any agent that speaks the Agent Client Protocol (ACP)."""
