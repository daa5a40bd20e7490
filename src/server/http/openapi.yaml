# Served as /v1/openapi.json. The build sets info.version.
openapi: 3.1.0
info:
  title: Fulmar
  version: unset
  summary: SQL, rows, metrics and replication over HTTP.
  description: >-
    A server that has no users takes any request whose Host is localhost or a loopback address. One that has users
    needs HTTP Basic or a bearer token. Either refuses a request from a web page of another origin. Each GET also
    answers HEAD.
  license: { name: Apache License 2.0, identifier: Apache-2.0 }
security:
  - basic: []
  - bearer: []
  - {}
tags:
  - { name: Data, description: Queries and writes. }
  - { name: Operations, description: Health and figures. }
  - { name: Replication, description: What `fulmar replicate` calls and serves. }
  - { name: Console, description: Files that hold no data. }

paths:
  /v1/sql:
    post:
      operationId: runSql
      tags: [Data]
      summary: Run SQL
      description: >-
        Several statements share one transaction, unless they hold BEGIN or COMMIT. The parameters and the answer are
        those of the last. Nothing outlasts the request, and closing the connection cancels the statement. A result over
        256 KiB is sent in chunks; if the statement fails after that, the error follows on a line of its own and the
        connection closes without the last chunk.
      parameters:
        - $ref: "#/components/parameters/ContentEncoding"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Statement" }
            example: { sql: SELECT $1 + 1 AS next, params: [41] }
      responses:
        "200":
          description: The result, in the format that the Accept header prefers.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Result" }
            text/csv: { schema: { type: string } }
            application/vnd.apache.arrow.stream: {}
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "406": { $ref: "#/components/responses/Failure", description: Accept allows none of the formats. }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "415": { $ref: "#/components/responses/Unsupported" }
        "503": { $ref: "#/components/responses/Unavailable" }
        "504": { $ref: "#/components/responses/Failure", description: The statement ran out of time or was cancelled. }
        default: { $ref: "#/components/responses/Failure" }

  /v1/tables/{name}/rows:
    post:
      operationId: addRows
      tags: [Data]
      summary: Add rows to a table
      description: >-
        The rows are added as by INSERT, with columns matched by name. All are stored or none is, and the answer comes
        once they are on disk and visible. JSON is read one record at a time and takes no query parameters, unless
        `create` is given. Any other body is read as `fulmar load` reads a file, and the query parameters are its flags.
      parameters:
        - name: name
          in: path
          required: true
          description: The table, spelt as in SQL, such as `views`, `shop.sales` or `"Q1 2026"`.
          schema: { type: string }
        - name: Idempotency-Key
          in: header
          description: Makes a retry safe. A key belongs to one table, and is kept for at least 24 hours.
          schema: { type: string, pattern: "^[ -~]{1,255}$" }
        - $ref: "#/components/parameters/ContentEncoding"
        - name: create
          in: query
          description: Create the table from the body, if it is missing.
          schema: { type: boolean, default: false }
          example: true
        - name: sort-by
          in: query
          description: With `create`, the table's sort columns. A table that exists must agree.
          schema: { type: string }
          example: id
        - name: partition-by
          in: query
          description: With `create`, the table's partition expressions. A table that exists must agree.
          schema: { type: string }
          example: id % 2
        - name: primary-key
          in: query
          description: With `create`, the columns of the table's key. A table that exists must agree.
          schema: { type: string }
          example: id
        - name: select
          in: query
          description: A select list, or a query of `input`, that turns the body's rows into the table's.
          schema: { type: string }
          example: id * 2 AS id
        - name: types
          in: query
          description: The types of columns, each as NAME=TYPE.
          schema: { type: array, items: { type: string } }
          example: [id=INTEGER]
        - name: encoding
          in: query
          description: The encoding of text that is not UTF-8. It overrules the `charset` of Content-Type.
          schema: { type: string }
          example: windows-1252
        - name: date-format
          in: query
          description: How dates are spelt, as for strptime.
          schema: { type: string }
          example: "%d/%m/%Y"
        - name: decimal-mark
          in: query
          description: How numbers are spelt.
          schema: { type: string, enum: [point, comma] }
          example: point
        - name: delimiter
          in: query
          description: What parts the fields of CSV.
          schema: { type: string }
          example: ","
        - name: skip
          in: query
          description: How many lines of CSV come before the header.
          schema: { type: integer, minimum: 0 }
          example: 0
        - name: header
          in: query
          description: Whether the first row of CSV names the columns.
          schema: { type: boolean }
          example: true
        - name: no-header
          in: query
          description: The opposite of `header`. With no header, the fields are the table's columns in order.
          schema: { type: boolean }
          example: false
        - name: "null"
          in: query
          description: Texts that stand for NULL in CSV.
          schema: { type: array, items: { type: string } }
          example: [NA]
        - name: keep-empty-rows
          in: query
          description: Whether an empty row of CSV becomes a row of NULLs.
          schema: { type: boolean, default: false }
          example: true
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - { type: object }
                - { type: array, items: { type: object } }
            example: [{ id: 7, country: BR }]
          application/x-ndjson: { schema: { type: string, description: One object on each line. } }
          application/jsonl: { schema: { type: string, description: One object on each line. } }
          text/csv: { schema: { type: string } }
          text/tab-separated-values: { schema: { type: string } }
          application/vnd.apache.arrow.stream: {}
          application/vnd.apache.arrow.file: {}
          application/vnd.apache.parquet: {}
      responses:
        "200":
          description: The rows are stored.
          headers:
            Idempotent-Replayed:
              description: Present if an earlier request with this key stored them, and this is its answer.
              schema: { type: string, const: "true" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Receipt" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/Failure", description: There is no such table. }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "415": { $ref: "#/components/responses/Unsupported" }
        "422": { $ref: "#/components/responses/Failure", description: The Idempotency-Key was used for other data. }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/prometheus/write:
    post:
      operationId: writeSamples
      tags: [Data]
      summary: Take samples from Prometheus
      description: Remote write 1.0. Only a request that can never succeed gets a 4xx, since Prometheus then drops it.
      parameters:
        - name: schema
          in: query
          description: The schema that holds the samples' tables.
          schema: { type: string, minLength: 1, default: prometheus }
        - name: Content-Encoding
          in: header
          schema: { type: string, const: snappy }
      requestBody:
        required: true
        description: A prometheus.WriteRequest, compressed in Snappy's block format.
        content:
          application/x-protobuf: {}
      responses:
        "200":
          description: All of the samples are stored.
          content:
            text/plain: { schema: { type: string, maxLength: 0 } }
        "400": { $ref: "#/components/responses/BadRequest", description: The message or some of its samples are bad. }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "415": { $ref: "#/components/responses/Unsupported" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/server:
    get:
      operationId: describeServer
      tags: [Operations]
      summary: Get the release and the other ports
      responses:
        "200":
          description: The server.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Server" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /healthz:
    get:
      operationId: checkHealth
      tags: [Operations]
      summary: Check that the process is alive
      security: []
      responses:
        "200":
          description: It is.
          content:
            text/plain: { schema: { type: string, const: "ok\n" } }
        default: { $ref: "#/components/responses/Failure" }

  /readyz:
    get:
      operationId: checkReadiness
      tags: [Operations]
      summary: Check that the server takes queries
      security: []
      responses:
        "200":
          description: It does.
          content:
            text/plain: { schema: { type: string, const: "ready\n" } }
        "503":
          { $ref: "#/components/responses/Unavailable", description: "It is starting or draining, or has no lease." }
        default: { $ref: "#/components/responses/Failure" }

  /metrics:
    get:
      operationId: readMetrics
      tags: [Operations]
      summary: Get the metrics
      description: The user needs READ ON DATABASE.
      responses:
        "200":
          description: Prometheus's text format, version 0.0.4. Every name begins with `fulmar_`.
          content:
            text/plain: { schema: { type: string } }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replication/{call}:
    post:
      operationId: callReplication
      tags: [Replication]
      summary: Make one call of the replication protocol
      description: >-
        For `fulmar replicate`, `promote` and `backup` alone, as an administrator. The messages are binary, and carry a
        version.
      parameters:
        - name: call
          in: path
          required: true
          schema: { type: string }
          example: identify
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          description: The call's answer.
          content:
            application/octet-stream: {}
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/status:
    servers:
      - url: http://127.0.0.1:{port}
        description: A replicator, which also answers /healthz and /metrics. `fulmar serve` has no such route.
        variables:
          port: { default: "8435", description: The `--http-port` of `fulmar replicate`. }
    get:
      operationId: readReplicatorStatus
      tags: [Replication]
      summary: Get a replicator's lag, jobs and tables
      security: []
      responses:
        "200":
          description: The status, in the format that the Accept header prefers.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ReplicatorStatus" }
            text/plain: { schema: { type: string } }
        default: { $ref: "#/components/responses/Failure" }

  /:
    get:
      operationId: openConsole
      tags: [Console]
      summary: Get the web console
      security: []
      responses:
        "200":
          description: Its page.
          content:
            text/html: { schema: { type: string } }
        default: { $ref: "#/components/responses/Failure" }

  /assets/{file}:
    get:
      operationId: readAsset
      tags: [Console]
      summary: Get one of the console's files
      security: []
      parameters:
        - name: file
          in: path
          required: true
          description: As the page names it. A name changes with the file's content.
          schema: { type: string }
      responses:
        "200":
          description: The file.
          content:
            text/javascript: {}
            text/css: {}
            image/svg+xml: {}
            font/woff2: {}
        default: { $ref: "#/components/responses/Failure" }

  /v1/openapi.json:
    get:
      operationId: describeRoutes
      tags: [Console]
      summary: Get this description
      security: []
      responses:
        "200":
          description: An OpenAPI 3.1 document.
          content:
            application/json: { schema: { type: object, required: [openapi, info, paths] } }
        default: { $ref: "#/components/responses/Failure" }

components:
  securitySchemes:
    basic: { type: http, scheme: basic, description: A user and its password. }
    bearer: { type: http, scheme: bearer, description: What CREATE TOKEN has returned. }

  parameters:
    ContentEncoding:
      name: Content-Encoding
      in: header
      description: How the body is compressed.
      schema: { type: string, enum: [identity, gzip, zstd] }

  responses:
    Failure:
      description: >-
        Such as 405 for a wrong method, 408 or 431 for a slow request or large headers, 500 for a failed disk or a fault
        in Fulmar, and 507 for a full disk.
      content: &error
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    BadRequest: { description: "Bad SQL, data, parameters or HTTP.", content: *error }
    Forbidden: { description: "The user may not do this, or the Host or Origin is foreign.", content: *error }
    Conflict: { description: "A conflict with another transaction, or a duplicate key.", content: *error }
    TooLarge: { description: "The body is over the limit, before or after decompression.", content: *error }
    Unsupported: { description: The Content-Type or Content-Encoding is not supported., content: *error }
    Unauthorized:
      description: The credentials are missing or wrong.
      headers:
        WWW-Authenticate: { required: true, schema: { type: string } }
      content: *error
    Unavailable:
      description: The server is full, out of memory, starting or stopping, or a store is out of reach. Try again.
      headers:
        Retry-After: { required: true, description: In seconds., schema: { type: string, pattern: "^[0-9]+$" } }
      content: *error

  schemas:
    Statement:
      type: object
      required: [sql]
      additionalProperties: false
      properties:
        sql: { type: string, description: "One statement, or several parted by semicolons." }
        params:
          type: [array, "null"]
          maxItems: 65535
          items: {}
          description: >-
            The values of `$1` or `?` in the last statement. A string or null takes the type that the statement needs.
            An array of one kind of value is a list; any other array, or an object, is JSON.

    Result:
      type: object
      required: [columns, rows, command, row_count]
      additionalProperties: false
      properties:
        columns:
          type: array
          items:
            type: object
            required: [name, type]
            additionalProperties: false
            properties:
              name: { type: string }
              type:
                type: string
                description: PostgreSQL's name of the type, with `[]` for a list.
                pattern: '^(unknown|bool|int[248]|float[48]|numeric|text|bytea|varbit|uuid|json|date|time(stamp)?(tz)?|interval)(\[\])?$'
        rows:
          type: array
          items: { type: array, items: {} }
          description: >-
            Numbers have all their digits, which a parser that makes doubles will round. NaN and the infinities are
            strings, as are dates, times and bytes.
        command: { type: string, examples: [SELECT, INSERT, CREATE TABLE] }
        row_count: { type: [integer, "null"], minimum: 0, description: The rows that were returned or changed. }

    Receipt:
      type: object
      required: [row_count]
      additionalProperties: false
      properties:
        row_count: { type: integer, minimum: 0 }
        notes:
          type: array
          items: { type: string }
          description: What was decided about the body, which a parameter can overrule.

    Server:
      type: object
      required: [version, postgres_port]
      additionalProperties: false
      properties:
        version: { type: string }
        postgres_port: { type: integer, minimum: 1, maximum: 65535 }

    ReplicatorStatus:
      type: object
      required: [source, target, role, error, lag, jobs, copies, tables]
      additionalProperties: false
      properties:
        source: { type: string }
        target: { type: string }
        role: { type: string, enum: [active, standby] }
        error: { type: [string, "null"], description: Why it can't read changes. }
        lag:
          type: object
          description: In seconds, but for the two counts of changes.
          required: [objective_seconds, p50, p99, p999, max, oldest_waiting, changes, late_changes]
          additionalProperties: { type: number }
        jobs:
          type: object
          required: [waiting, running, retrying, refused, logged, done, failed]
          additionalProperties: { type: integer }
        copies:
          type: object
          required: [bytes, local, yarn, submission_seconds, breaker]
          additionalProperties: { type: number }
          properties:
            breaker: { type: [string, "null"], enum: [closed, open, probing, null] }
        tables:
          type: array
          items:
            type: object
            required: [table, state, lag_seconds, waiting_jobs, error]
            additionalProperties: false
            properties:
              table: { type: string }
              state: { type: string }
              lag_seconds: { type: number }
              waiting_jobs: { type: integer }
              error: { type: [string, "null"] }

    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error:
          type: object
          required: [sqlstate, message]
          additionalProperties: false
          properties:
            sqlstate: { type: string, pattern: "^[0-9A-Z]{5}$" }
            message: { type: string }
            offset: { type: integer, minimum: 0, description: "Where the fault is, in bytes from the start of `sql`." }
