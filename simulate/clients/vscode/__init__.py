"""GitHub Copilot Chat in VS Code."""
