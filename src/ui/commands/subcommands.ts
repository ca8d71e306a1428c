/** The words that can follow `/agents`. */
export const SUBCOMMANDS = {
	history: "Find this project's runs, from every session: [text]",
	cost: "Add up by agent, model and day: [days]",
	stop: "Stop a run, or all",
	diff: "Show what a run changed",
	undo: "Take a run's changes out of your files",
	apply: "Bring in a run's changes, or all that are waiting",
	discard: "Remove a run's worktree",
	new: "Write a starting file for an agent: <name> [--project]",
	edit: "Open an agent's file",
	model: "Choose an agent's model",
	off: "Turn an agent off",
	on: "Turn an agent on",
	doctor: "Show how each agent file was read: [name] [--strict]",
	trace: "Write a trace for Perfetto",
	prune: "Delete sessions older than so many days",
};
