/** A line for a run's result. It replaces an earlier one on the same topic, and with no text it withdraws that. */
export interface Note {
	topic: string;
	text: string;
}

export const noteOf = (text: string, topic: string = text): Note => ({ topic, text });
