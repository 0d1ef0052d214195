// Learns Tiger through types from openapi-typescript.

import createClient from "openapi-fetch";
import type { components, paths } from "./medusa.js";

const SIDES = ["left", "right"];
let seed = 1;

/** Park and Miller's generator, since Math.random takes no seed. */
function random(): number {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

const toss = (): number => Number(random() < 0.5);

function taken<T>({ data, error }: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

/** Returns the learned chance of hearing right. */
export async function learn(baseUrl: string): Promise<number> {
  const api = createClient<paths>({ baseUrl });
  const body = { name: "typescript", world: "tiger", oracle: { budget: 20 }, pace: "lockstep", seed: 1 } as const;
  const { id } = taken(await api.POST("/v1/experiments", { body }));
  for (let played = 0; played < 12; played++) {
    let advice = taken(await api.POST("/v1/experiments/{id}/episodes", { params: { path: { id } } }));
    let tiger = toss();
    while (advice.action !== undefined) {
      const { episode, step, action } = advice;
      if (advice.query) {
        const answer = { params: { path: { id, episode, step } }, body: { state: `tiger-${SIDES[tiger]}` } };
        taken(await api.PUT("/v1/experiments/{id}/episodes/{episode}/queries/{step}", answer));
      }
      const heard = action === "listen" ? tiger ^ Number(random() < 0.15) : toss();
      if (action !== "listen") tiger = toss();
      const body = { step, action, observation: `hear-${SIDES[heard]}`, done: step === 49 };
      const params = { path: { id, episode } };
      advice = taken(await api.POST("/v1/experiments/{id}/episodes/{episode}/observations", { params, body }));
    }
  }
  const posterior = taken(await api.GET("/v1/experiments/{id}/posterior", { params: { path: { id } } }));
  return posterior.dirichlets[0].mean[0];
}
