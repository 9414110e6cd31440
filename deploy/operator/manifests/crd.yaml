apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.tailrace.dev
spec:
  group: tailrace.dev
  scope: Namespaced
  names: {kind: Pipeline, listKind: PipelineList, plural: pipelines, singular: pipeline}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.indexers, statusReplicasPath: .status.indexers}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Lag, type: string, jsonPath: .status.lag}
        - {name: Bottleneck, type: string, jsonPath: .status.bottleneck}
        - {name: Indexers, type: integer, jsonPath: .status.indexers}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Diagnosis, type: string, jsonPath: .status.diagnosis, priority: 1}
      schema:
        openAPIV3Schema:
          description: A Pipeline keeps search indexes equal to MySQL tables. Deleting it keeps the indexes.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                # It becomes part of a service's name.
                name: {type: string, maxLength: 46, pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              type: object
              required: [source, target]
              x-kubernetes-validations:
                - rule: "!has(self.indexes) || !has(self.tables)"
                  message: tables applies only without indexes; remove one or the other
                - rule: "!has(self.queue.kafka) || !has(self.consumer) || !has(self.consumer.mode) || self.consumer.mode == 'push'"
                  message: consumer.mode pop needs the embedded broker; remove it or queue.kafka
                - rule: "!has(self.queue.kafka) || !has(self.consumer) || !has(self.consumer.allocate) || self.consumer.allocate == 'average'"
                  message: Kafka assigns its own partitions; remove consumer.allocate or queue.kafka
              properties:
                source:
                  description: MySQL or MariaDB.
                  type: object
                  required: [url]
                  properties:
                    url:
                      description: mysql://user@host:3306/database, without a password.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: "self.matches('^(mysql|mariadb)://[^:@/]+@[^@]+$')"
                          message: must look like mysql://user@host:3306/database, with the password in a Secret that source.password names
                    password: &secretKey
                      description: A key of a Secret in this namespace.
                      type: object
                      required: [name, key]
                      properties:
                        name: {type: string, maxLength: 253, pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
                        key: {type: string, maxLength: 253, pattern: "^[-._a-zA-Z0-9]+$"}
                    tls: &tls
                      description: Turns TLS on. Without ca, the system's authorities are trusted.
                      type: object
                      x-kubernetes-validations:
                        - {rule: "has(self.cert) == has(self.key)", message: give both cert and key or neither}
                      properties:
                        ca: *secretKey
                        cert: *secretKey
                        key: *secretKey
                        serverName: {type: string}
                    copyRate: {type: integer, minimum: 1, description: Rows a second while copying.}
                    maxConnections: {type: integer, minimum: 1}
                target:
                  description: Elasticsearch or OpenSearch.
                  type: object
                  required: [url]
                  x-kubernetes-validations:
                    - {rule: "has(self.user) == has(self.password)", message: give both user and password or neither}
                    - {rule: "!has(self.user) || !has(self.apiKey)", message: give a user or an apiKey but not both}
                    - {rule: "!has(self.tls) || self.url.startsWith('https://')", message: "tls needs an https:// url"}
                  properties:
                    url:
                      description: http://host:9200 or https://, without a login. For several nodes, with commas.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: "self.matches('^https?://[^@]+$')"
                          message: must look like http://host:9200, with the login in target.user and target.password
                    user: {type: string, minLength: 1}
                    password: *secretKey
                    apiKey: *secretKey
                    tls: *tls
                tables:
                  <<: &names {type: array, minItems: 1, items: {type: string, minLength: 1}}
                  description: "Without indexes, the tables to index. Default: all."
                prefix: {type: string, description: "Starts the name of each index."}
                indexes:
                  description: By name, as in the configuration file.
                  type: object
                  minProperties: 1
                  maxProperties: 1000
                  additionalProperties:
                    type: object
                    x-kubernetes-validations:
                      - {rule: "has(self.table) != has(self.sql)", message: give table or sql but not both}
                      - {rule: "!has(self.columns) || !has(self.exclude)", message: give columns or exclude but not both}
                    properties:
                      <<: &rule
                        table: {type: string, minLength: 1}
                        columns: *names
                        exclude: *names
                        optional: *names
                        hide_secrets: {type: boolean}
                        rename: {type: object, additionalProperties: {type: string}}
                        where: {type: string}
                        fields: {type: object, additionalProperties: {type: string}}
                      sql: {type: string, minLength: 1}
                      id: *names
                      adopt: {type: boolean}
                      mapping: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
                      settings: *anything
                      embed:
                        type: object
                        additionalProperties:
                          type: object
                          required: [table]
                          properties:
                            <<: *rule
                            join: {type: string}
                            through: {type: string}
                            many: {type: boolean}
                            value: {type: string}
                            nested: {type: boolean}
                            aggregate: {type: string}
                            order: {type: string}
                            limit: {type: integer, minimum: 1, maximum: 10000}
                            distinct: {type: boolean}
                            key: {type: string}
                            required: {type: boolean}
                            ancestors: {type: string}
                            # A schema cannot refer to itself, so Tailrace checks deeper rules when it starts.
                            embed: *anything
                indexers:
                  description: >-
                    How many pods write to the search engine. On the embedded broker, more than 1 adds a pod that only reads MySQL.
                    On Kafka all pods are the same.
                  type: integer
                  default: 1
                  minimum: 1
                  maximum: 1024
                queue:
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: "!has(self.kafka) || !has(self.migrations) || self.migrations.all(m, size(m.brokers) > 0)"
                      message: with queue.kafka there is no embedded broker to migrate to; give each migration brokers
                  properties:
                    flush: {type: string, enum: [async, sync]}
                    queues: {type: integer, minimum: 1, maximum: 1024}
                    retention: &duration {type: string, pattern: "^[1-9][0-9]{0,4}[smhd]$"}
                    storage:
                      description: The size of the embedded broker's volume, of which its log fills at most four fifths.
                      type: string
                      default: 10Gi
                      pattern: "^([1-9][0-9]{2,5}Mi|[1-9][0-9]{0,4}[GT]i)$"
                    storageClassName: {type: string}
                    kafka: &kafka
                      description: In place of the embedded broker.
                      type: object
                      required: [brokers]
                      properties:
                        brokers: {type: array, minItems: 1, items: &broker {type: string, pattern: "^[^ ,]+:[0-9]{1,5}$"}}
                        tls: *tls
                        sasl:
                          type: object
                          required: [user, password]
                          properties:
                            mechanism: {type: string, enum: [plain, scram-sha-256, scram-sha-512]}
                            user: {type: string, minLength: 1}
                            password: *secretKey
                    name:
                      description: "Starts the name of each topic and group in Kafka. Default: NAMESPACE_PIPELINE."
                      type: string
                      pattern: "^[-_a-zA-Z0-9]{1,48}$"
                    clusters:
                      description: The TLS settings and logins of clusters that topics migrate to.
                      type: array
                      maxItems: 16
                      items: {<<: *kafka, description: A cluster.}
                    migrations:
                      description: Topics to move while everything runs. The condition Migrated follows them.
                      type: array
                      maxItems: 1000
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [topic]
                      items:
                        type: object
                        required: [topic, brokers]
                        properties:
                          topic: {type: string, minLength: 1, description: "As `tailrace queue topics` lists it, or * for all that no other entry names."}
                          brokers: {type: array, items: *broker, description: An empty list means the embedded broker.}
                consumer:
                  type: object
                  properties:
                    mode: {type: string, enum: [push, pop]}
                    allocate: {type: string, enum: [average, circle, hash]}
                    rate: {type: integer, minimum: 1}
                verify:
                  type: object
                  required: [every]
                  properties:
                    every: *duration
                    rate: {type: integer, minimum: 1}
                    repair: {type: boolean}
                spotCheck:
                  type: object
                  properties:
                    enabled: {type: boolean}
                    rate: {type: integer, minimum: 1, maximum: 100000}
                    repair: {type: boolean}
                image: {type: string, minLength: 1, description: "Default: the operator's --image."}
                imagePullSecrets:
                  type: array
                  items: {type: object, required: [name], properties: {name: {type: string}}}
                nodeSelector: {type: object, additionalProperties: {type: string}}
                resources:
                  description: "For each pod. Default: a request of 100m and 256Mi, and a limit of 512Mi."
                  type: object
                  properties:
                    requests: &quantities
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true, pattern: "^[0-9]{1,15}(\\.[0-9]{1,9})?([mkMGT]|[KMGT]i)?$"}
                    limits: *quantities
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                state: {type: string, description: "ok, copying, behind, stalled, degraded or unknown."}
                lag: {type: string, description: Absent when it cannot be measured.}
                bottleneck: {type: string}
                diagnosis: {type: string}
                indexers: {type: integer, description: How many are ready.}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
