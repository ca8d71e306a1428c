export interface ModelRef {
	provider: string;
	id: string;
}

export const modelName = (model: ModelRef): string => `${model.provider}/${model.id}`;
