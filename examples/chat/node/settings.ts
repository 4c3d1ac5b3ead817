// The SDK reads OPENAI_API_KEY and OPENAI_BASE_URL for itself.
export const MODEL = process.env.MODEL ?? "gpt-5-mini";
export const FOLDER = process.env.CONVERSATIONS ?? "conversations";
export const PORT = Number(process.env.PORT ?? 3000);
