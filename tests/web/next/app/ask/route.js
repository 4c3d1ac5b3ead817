import { ask } from "../../ask.js";

export async function GET() {
  return Response.json(await ask(process.env.MODEL_URL, process.env.LOG_PATH));
}
