/** The `customType` of each entry that this extension stores in the host's session. Released sessions hold these names. */

/** Ties a handle to a stored session. */
export const HANDLE_ENTRY = "subagent-run";
/** Says that the host's model is owed a run's result, or that it has got it. */
export const OWED_ENTRY = "subagent-owed";
/** The message that delivers the result of a run which no tool call waits for. */
export const RESULT_MESSAGE = "subagent-result";
/** The message that tells the model what the user did. */
export const NOTE_MESSAGE = "subagent-note";
