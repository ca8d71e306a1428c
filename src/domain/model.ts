/** How a model is referred to across processes: by its provider and ID. */
export interface ModelRef {
	provider: string;
	id: string;
}

/** Formats a model as `provider/id`. */
export const qualifiedModelName = (model: ModelRef): string => `${model.provider}/${model.id}`;
