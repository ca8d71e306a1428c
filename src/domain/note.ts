/** A line for a run's result. It replaces an earlier one on the same topic. */
export interface Note {
	topic: string;
	text: string;
}

export const noteOf = (text: string, topic: string = text): Note => ({ topic, text });
