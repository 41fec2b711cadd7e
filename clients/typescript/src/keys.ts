import { answer, paged, settings } from "./calls.js";
import type { Api, CallOptions, Query, Schemas, WriteOptions } from "./types.js";

export type KeyFields = Omit<Schemas["KeyRequest"], "agent">;

/** The keys that are confined to one agent. The client's own key needs the scope `keys`. */
export class Keys {
  readonly #api: Api;
  readonly #agent: string;

  constructor(api: Api, agent: string) {
    this.#api = api;
    this.#agent = agent;
  }

  /** The answer's `key` is the secret, which no list shows. */
  async create(fields: KeyFields = {}, options?: WriteOptions): Promise<Schemas["NewKey"]> {
    return answer(this.#api.POST("/v1/keys", { body: { ...fields, agent: this.#agent }, ...settings(options) }));
  }

  /** The active ones unless `status` says otherwise, oldest first. */
  list(query: Omit<Query<"list_keys">, "agent"> = {}, options?: CallOptions) {
    return paged((cursor: { after?: string }) => {
      const params = { query: { ...query, ...cursor, agent: this.#agent } };
      return this.#api.GET("/v1/keys", { params, ...settings(options) });
    });
  }

  async revoke(id: string, options?: WriteOptions): Promise<Schemas["KeyRecord"]> {
    return answer(this.#api.DELETE("/v1/keys/{id}", { params: { path: { id } }, ...settings(options) }));
  }
}
