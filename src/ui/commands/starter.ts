/** The file that `/agents new` writes. It runs as it is, and each line in a comment works once its `#` is gone. */
export const starterFile = (name: string): string => `---
name: ${JSON.stringify(name)}
description: Says here, in a sentence, what this agent is for. The model chooses an agent by it.

# The only tools that it has. Add edit, write and bash for one that changes files.
tools: read, grep, find, ls

# Tools, commands and paths that it may not use.
# disallowedTools: Bash(git push:*), Read(.env)

# A model from "pi --list-models". Without one, it runs on yours.
# model: inherit
# thinking: low

# A command that must pass before it is done.
# check: npm test

# Work in a copy of the project, which you apply or discard.
# isolation: worktree

# Let it write only in the project, with no network and no sight of your keys.
# sandbox: workspace-write

# Limits for one call.
# maxTurns: 50
# maxCostUsd: 2

# "/agents doctor ${name}" shows how this file is read.
---

This text is the agent's prompt. Say who it is, how it works, and what its final message must contain.
`;
