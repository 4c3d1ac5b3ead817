import { ask } from "../../ask.js";

export const runtime = "edge";

export async function GET() {
  return Response.json(await ask(process.env.MODEL_URL, process.env.LOG_PATH));
}
