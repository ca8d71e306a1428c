/**
 * The `customType` values of the entries that this extension stores in the host's pi session. Sessions saved by earlier
 * releases contain these strings, so they must not change.
 */

/** The type of the session entry that maps a handle, such as `coder-1`, to a subagent's session ID. */
export const RUN_HANDLE_ENTRY_TYPE = "subagent-run";
/** The type of the session entry that records whether the host's model has yet to receive a run's result. */
export const OWED_RESULT_ENTRY_TYPE = "subagent-owed";
/** The type of the message that gives the host's model the result of a run that no tool call is waiting for. */
export const RESULT_MESSAGE_TYPE = "subagent-result";
/** The type of the message that tells the host's model what the user did, such as undoing a run's changes. */
export const USER_ACTION_MESSAGE_TYPE = "subagent-note";
/** The type of the session entry that says what was undone because the user left a call's branch with `/tree`. */
export const REWOUND_CALL_ENTRY_TYPE = "subagent-rewound";
