# What the OpenAPI document says beyond the protos (openapi_configuration).
openapiOptions:
  file:
    - file: routebook/v1/admin_service.proto
      option:
        info:
          title: routebook
          description: >-
            Which brokers serve a topic. Percent-encode names in paths and queries.
            An unknown field or query parameter is refused.
          version: v1
          license:
            name: Apache-2.0
  method:
    - method: routebook.v1.RouteService.GetRoute
      option:
        parameters:
          headers:
            - name: If-None-Match
              description: The ETags that the caller holds.
              type: STRING
        responses:
          "200":
            description: The route.
            headers:
              ETag:
                description: The route's etag, in quotes.
                type: string
          "304":
            description: The route matches If-None-Match.
    - method: routebook.v1.RouteService.WatchRoutes
      option:
        produces:
          - application/x-ndjson
          - text/event-stream
          - application/json # a refusal
    - method: routebook.v1.AdminService.WatchEvents
      option:
        produces:
          - application/x-ndjson
          - text/event-stream
          - application/json # a refusal
