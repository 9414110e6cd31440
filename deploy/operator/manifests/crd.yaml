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
                - rule: "!has(self.config) || !has(self.config.queue) || !has(self.config.queue.kafka) || has(self.queue.kafka)"
                  message: config.queue.kafka only adds to queue.kafka; give the brokers there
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
                  x-kubernetes-validations:
                    - {rule: "has(self.url) != has(self.cloudId)", message: give either url or cloudId}
                    - {rule: "has(self.user) == has(self.password)", message: give both user and password or neither}
                    - {rule: "!has(self.user) || !has(self.apiKey)", message: give a user or an apiKey but not both}
                    - {rule: "!has(self.tls) || !has(self.url) || self.url.startsWith('https://')", message: "tls needs an https:// url"}
                  properties:
                    url:
                      description: http://host:9200 or https://, without a login. For several nodes, with commas.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: "self.matches('^https?://[^@]+$')"
                          message: must look like http://host:9200, with the login in target.user and target.password
                    cloudId: {type: string, minLength: 1, description: 'The Cloud ID of a deployment in Elastic Cloud, in place of url.'}
                    user: {type: string, minLength: 1}
                    password: *secretKey
                    apiKey: *secretKey
                    tls: *tls
                tables:
                  type: array
                  minItems: 1
                  items: {type: string, minLength: 1}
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
                      - {rule: "has(self.table) || has(self.sql)", message: give table or sql}
                      - {rule: "!has(self.columns) || !has(self.exclude)", message: give columns or exclude but not both}
                    properties:
                      # begin rule, which make generate writes
                      adopt: {description: true takes over an index that holds another program's documents., type: boolean}
                      aliases: {description: Further names by which to search the index. Other indexes and pipelines may share them., items: {x-kubernetes-int-or-string: true}, type: array}
                      columns: {description: 'The columns to take. Default: all.', items: {x-kubernetes-int-or-string: true}, type: array}
                      embed:
                        additionalProperties:
                          properties:
                            aggregate: {description: 'An SQL aggregate over the matching rows, such as COUNT(*).', type: string}
                            ancestors: {description: 'With many, the column that refers to a row''s parent. Each row is followed by its ancestors.', type: string}
                            columns: {description: 'The columns to take. Default: all.', items: {x-kubernetes-int-or-string: true}, type: array}
                            distinct: {description: true gives each element once., type: boolean}
                            embed: {additionalProperties: {type: object, x-kubernetes-preserve-unknown-fields: true}, description: Maps a field name to a rule for another table., type: object}
                            exclude: {description: The columns to leave out., items: {x-kubernetes-int-or-string: true}, type: array}
                            fields: {additionalProperties: {type: string}, description: Maps a field name to an SQL expression over the row., type: object}
                            hide_secrets: {description: 'true leaves out columns that look like secrets, also those that are added later.', type: boolean}
                            join: {description: The join condition. It is optional if exactly one foreign key links the tables., type: string}
                            key: {description: Gives an object with a member for each value of this column., type: string}
                            limit: {description: The most rows to take., maximum: 10000, minimum: 1, type: integer}
                            many: {description: true gives an array. Otherwise the first row is used., type: boolean}
                            nested: {description: true maps an array of objects as nested., type: boolean}
                            optional: {description: 'Columns that the table need not have, at the start or later.', items: {x-kubernetes-int-or-string: true}, type: array}
                            order: {description: 'The order of the rows, as after ORDER BY. Default: key order.', type: string}
                            rename: {additionalProperties: {type: string}, description: Maps a column to a field name., type: object}
                            required: {description: 'true leaves out the document, or the enclosing element, unless a row matches.', type: boolean}
                            table: {description: 'A table or a view, as name or database.name. It may be a pattern, such as orders_* or shop_*.orders.', type: string}
                            through: {description: 'A table between the two, such as a link table.', type: string}
                            value: {description: 'Embeds only this column''s value, instead of an object.', type: string}
                            where: {description: SQL that a row must match., type: string}
                          required:
                            - table
                          type: object
                        description: Maps a field name to a rule for another table.
                        type: object
                      exclude: {description: The columns to leave out., items: {x-kubernetes-int-or-string: true}, type: array}
                      fields: {additionalProperties: {type: string}, description: Maps a field name to an SQL expression over the row., type: object}
                      generated: {description: 'Fields that the engine adds or changes, as in an ingest pipeline. They may be mapped, and comparisons skip them.', items: {x-kubernetes-int-or-string: true}, type: array}
                      hide_secrets: {description: 'true leaves out columns that look like secrets, also those that are added later.', type: boolean}
                      id: {description: 'The columns of _id. Default: the primary key, else a unique key without nulls.', items: {x-kubernetes-int-or-string: true}, type: array}
                      mapping: {additionalProperties: {type: object, x-kubernetes-preserve-unknown-fields: true}, description: 'Overrides the generated mapping, field by field.', type: object}
                      optional: {description: 'Columns that the table need not have, at the start or later.', items: {x-kubernetes-int-or-string: true}, type: array}
                      origin:
                        description: Fields that say where a document's row is from.
                        properties:
                          database: {description: The field for the name of its database., type: string}
                          table: {description: The field for the name of its table., type: string}
                        type: object
                      rename: {additionalProperties: {type: string}, description: Maps a column to a field name., type: object}
                      routing: {description: The top-level field whose value chooses each document's shard., type: string}
                      settings: {description: 'The index''s settings, as the engine takes them.', type: object, x-kubernetes-preserve-unknown-fields: true}
                      sql: {description: 'A SELECT whose rows are the documents, in place of table. It needs id.', type: string}
                      table: {description: 'A table or a view, as name or database.name. It may be a pattern, such as orders_* or shop_*.orders.', type: string}
                      where: {description: SQL that a row must match., type: string}
                      # end rule
                config:
                  description: >-
                    Any other part of the configuration file, in the file's own spelling. It is laid over what the other fields give.
                    A secret is ${NAME} from env, or a name from files.
                  type: object
                  properties:
                    # begin config, which make generate writes
                    alerts:
                      description: Messages to a chat when trouble starts and when it ends.
                      properties:
                        lag_over: {description: 'How late search may be, and how long other trouble may last, before it is posted. Default: 60s.', type: string}
                        webhook: {description: 'The URL to post to, in Slack''s format.', pattern: '^\$\{\w+\}$', type: string}
                        webhook_file: {description: A file that holds the URL., type: string}
                      type: object
                    consumer:
                      description: How indexers share the queues.
                      properties:
                        allocate: {description: The strategy for sharing queues., enum: [average, circle, config, room, nearby, hash], type: string}
                        invisible_time: {description: 'For pop: how long a change is held before another consumer may take it. Default: 15s.', type: string}
                        mode: {description: How changes reach a consumer., enum: [push, pop], type: string}
                        queue_rooms: {description: 'For room and nearby: the room of queue 0, 1 and so on.', items: {x-kubernetes-int-or-string: true}, type: array}
                        queues: {description: 'For config: the queues that this process takes, from 0.', items: {x-kubernetes-int-or-string: true}, type: array}
                        rate: {description: 'Changes a second. Default: no limit.', maximum: 2147483647, minimum: 0, type: integer}
                        room: {description: 'For nearby: the room that this process is in.', type: string}
                        rooms: {description: 'For room: the rooms whose queues this process takes.', items: {x-kubernetes-int-or-string: true}, type: array}
                        virtual_nodes: {description: 'For hash: this process''s points on the ring. Default: 10.', maximum: 1000, minimum: 1, type: integer}
                        within: {description: 'For nearby: how a room''s queues are shared.', enum: [average, circle, hash], type: string}
                      type: object
                    data_dir: {description: 'The directory of the embedded broker and of the history of lag. Default: ./tailrace-data.', type: string}
                    listen: {description: 'The address of the dashboard, the API and the metrics. Default: 127.0.0.1:8470.', type: string}
                    log:
                      description: The log, which goes to standard error.
                      properties:
                        format: {description: How each line is written., enum: [console, json], type: string}
                        level: {description: The lowest level to log., enum: [info, debug, warn, error], type: string}
                      type: object
                    prefix: {description: Is put before every index name., type: string}
                    queue:
                      description: The embedded broker, or Kafka in its place.
                      properties:
                        advertise: {description: 'On Kafka, the URL at which the other processes reach this one. Default: from listen.', type: string}
                        clusters:
                          description: The TLS settings and logins of the Kafka clusters that topics may migrate to.
                          items:
                            properties:
                              brokers: {description: 'A list of host:port.', items: {x-kubernetes-int-or-string: true}, type: array}
                              sasl:
                                description: The login.
                                properties:
                                  client_id: {description: 'For oauthbearer: the client''s id.', type: string}
                                  client_secret: {description: 'For oauthbearer: the client''s secret.', pattern: '^\$\{\w+\}$', type: string}
                                  client_secret_file: {description: A file that holds the client's secret., type: string}
                                  extensions: {additionalProperties: {type: string}, description: 'For oauthbearer: SASL extensions, such as Confluent''s logicalCluster and identityPoolId.', type: object}
                                  mechanism: {description: How to sign in., enum: [plain, scram-sha-256, scram-sha-512, oauthbearer, aws-msk-iam], type: string}
                                  password: {description: 'For plain and SCRAM: the password.', pattern: '^\$\{\w+\}$', type: string}
                                  password_file: {description: A file that holds the password., type: string}
                                  scope: {description: 'For oauthbearer: the scopes to ask for, separated by spaces.', type: string}
                                  token_file: {description: 'For oauthbearer, in place of token_url: a file in which another program keeps a valid token.', type: string}
                                  token_url: {description: 'For oauthbearer: the identity provider''s token endpoint.', type: string}
                                  user: {description: 'For plain and SCRAM: the user.', type: string}
                                type: object
                              tls:
                                description: true verifies the server against the system's certificate authorities. A map gives more control.
                                properties:
                                  ca: {description: 'A PEM file of the authorities to trust, in place of the system''s.', type: string}
                                  cert: {description: A PEM file of a client certificate., type: string}
                                  insecure_skip_verify: {description: true encrypts without checking who answers., type: boolean}
                                  key: {description: A PEM file of the certificate's unencrypted key., type: string}
                                  server_name: {description: 'The name to expect in the server''s certificate. Default: the host.', type: string}
                                type: object
                            type: object
                          type: array
                        flush: {description: sync waits for the disk., enum: [async, sync], type: string}
                        kafka:
                          description: A Kafka cluster in place of the embedded broker.
                          properties:
                            brokers: {description: 'A list of host:port.', items: {x-kubernetes-int-or-string: true}, type: array}
                            sasl:
                              description: The login.
                              properties:
                                client_id: {description: 'For oauthbearer: the client''s id.', type: string}
                                client_secret: {description: 'For oauthbearer: the client''s secret.', pattern: '^\$\{\w+\}$', type: string}
                                client_secret_file: {description: A file that holds the client's secret., type: string}
                                extensions: {additionalProperties: {type: string}, description: 'For oauthbearer: SASL extensions, such as Confluent''s logicalCluster and identityPoolId.', type: object}
                                mechanism: {description: How to sign in., enum: [plain, scram-sha-256, scram-sha-512, oauthbearer, aws-msk-iam], type: string}
                                password: {description: 'For plain and SCRAM: the password.', pattern: '^\$\{\w+\}$', type: string}
                                password_file: {description: A file that holds the password., type: string}
                                scope: {description: 'For oauthbearer: the scopes to ask for, separated by spaces.', type: string}
                                token_file: {description: 'For oauthbearer, in place of token_url: a file in which another program keeps a valid token.', type: string}
                                token_url: {description: 'For oauthbearer: the identity provider''s token endpoint.', type: string}
                                user: {description: 'For plain and SCRAM: the user.', type: string}
                              type: object
                            tls:
                              description: true verifies the server against the system's certificate authorities. A map gives more control.
                              properties:
                                ca: {description: 'A PEM file of the authorities to trust, in place of the system''s.', type: string}
                                cert: {description: A PEM file of a client certificate., type: string}
                                insecure_skip_verify: {description: true encrypts without checking who answers., type: boolean}
                                key: {description: A PEM file of the certificate's unencrypted key., type: string}
                                server_name: {description: 'The name to expect in the server''s certificate. Default: the host.', type: string}
                              type: object
                          type: object
                        max_disk: {description: 'At this size, Tailrace stops reading the binlog until changes are consumed. Default: 20GiB.', type: string}
                        name: {description: 'The prefix of each topic and group in Kafka. Default: tailrace-DATABASE.', type: string}
                        queues: {description: 'The number of queues in each topic. Default: 8.', maximum: 1024, minimum: 1, type: integer}
                        retention: {description: 'How long consumed changes are kept. Default: 72h.', type: string}
                        tls:
                          description: true verifies the server against the system's certificate authorities. A map gives more control.
                          properties:
                            ca: {description: 'A PEM file of the authorities to trust, in place of the system''s.', type: string}
                            cert: {description: A PEM file of a client certificate., type: string}
                            insecure_skip_verify: {description: true encrypts without checking who answers., type: boolean}
                            key: {description: A PEM file of the certificate's unencrypted key., type: string}
                            server_name: {description: 'The name to expect in the server''s certificate. Default: the host.', type: string}
                          type: object
                        transient_pool: {description: 'false appends straight into the mapped file. Default: true.', type: boolean}
                        url: {description: 'Another process''s broker, for run --role indexer.', type: string}
                      type: object
                    seal_secret: {description: At least 24 random characters that seal the documents' parent references., pattern: '^\$\{\w+\}$', type: string}
                    seal_secret_file: {description: A file that holds the seal secret., type: string}
                    source:
                      description: The MySQL or MariaDB server.
                      properties:
                        aws:
                          description: true signs in to Amazon RDS with IAM, in place of a password. It needs tls.
                          properties:
                            region: {description: 'The region, such as eu-west-1. Default: the one in the host''s name, else that of the environment.', type: string}
                          type: object
                        copy_rate: {description: 'Rows a second while copying. Default: no limit.', maximum: 2147483647, minimum: 0, type: integer}
                        database: {description: 'The database, if it is not in the URL.', type: string}
                        max_connections: {description: 'Connections to MySQL, including the one for the binlog. Default: 4.', maximum: 1024, minimum: 1, type: integer}
                        password: {description: 'The password, if it is not in the URL.', pattern: '^\$\{\w+\}$', type: string}
                        password_file: {description: A file that holds the password., type: string}
                        socket: {description: A Unix socket in place of the host., type: string}
                        tls:
                          description: true verifies the server against the system's certificate authorities. A map gives more control.
                          properties:
                            ca: {description: 'A PEM file of the authorities to trust, in place of the system''s.', type: string}
                            cert: {description: A PEM file of a client certificate., type: string}
                            insecure_skip_verify: {description: true encrypts without checking who answers., type: boolean}
                            key: {description: A PEM file of the certificate's unencrypted key., type: string}
                            server_name: {description: 'The name to expect in the server''s certificate. Default: the host.', type: string}
                            verify: {description: 'ca accepts any name in a certificate that the authority in ca has signed, as MySQL''s VERIFY_CA does.', enum: [identity, ca], type: string}
                          type: object
                        url: {description: 'mysql://user:password@host:3306/database, a JDBC URL, or a Go DSN. It takes ?socket=PATH, ?tls=true, false or skip-verify, and ?ssl-mode=.', type: string}
                        user: {description: 'The user, if it is not in the URL.', type: string}
                      type: object
                    spot_check:
                      description: Keeps comparing a few documents with MySQL. false turns it off.
                      properties:
                        enabled: {description: false turns spot checks off., type: boolean}
                        rate: {description: 'Documents a second, for all indexes together. Default: 20.', maximum: 100000, minimum: 1, type: integer}
                        repair: {description: false only reports a difference., type: boolean}
                      type: object
                    tables: {description: 'In place of indexes, the tables that each get an index. "*" means all.', items: {x-kubernetes-int-or-string: true}, type: array}
                    target:
                      description: The Elasticsearch or OpenSearch cluster.
                      properties:
                        api_key: {description: The encoded form of an API key., pattern: '^\$\{\w+\}$', type: string}
                        api_key_file: {description: A file that holds the API key., type: string}
                        aws:
                          description: Signs requests with SigV4.
                          properties:
                            region: {description: 'The region, such as eu-west-1.', type: string}
                            service: {description: 'The service to sign for. It can only be es, which is the default.', type: string}
                          type: object
                        cloud_id: {description: 'The Cloud ID of a deployment in Elastic Cloud, in place of url.', type: string}
                        password: {description: 'The password, if it is not in the URL.', pattern: '^\$\{\w+\}$', type: string}
                        password_file: {description: A file that holds the password., type: string}
                        tls:
                          description: true verifies the server against the system's certificate authorities. A map gives more control.
                          properties:
                            ca: {description: 'A PEM file of the authorities to trust, in place of the system''s.', type: string}
                            cert: {description: A PEM file of a client certificate., type: string}
                            insecure_skip_verify: {description: true encrypts without checking who answers., type: boolean}
                            key: {description: A PEM file of the certificate's unencrypted key., type: string}
                            server_name: {description: 'The name to expect in the server''s certificate. Default: the host.', type: string}
                          type: object
                        url: {description: 'http://host:9200 or https://. For several nodes, a list or commas.', items: {x-kubernetes-int-or-string: true}, type: array}
                        user: {description: 'The user, if it is not in the URL.', type: string}
                      type: object
                    tls:
                      description: Serves HTTPS.
                      properties:
                        cert: {description: A PEM file of the certificate with which to serve HTTPS., type: string}
                        key: {description: A PEM file of the certificate's unencrypted key., type: string}
                      type: object
                    verify:
                      description: Scheduled comparisons of the indexes with MySQL.
                      properties:
                        every: {description: 'The time between comparisons. Default: never.', type: string}
                        rate: {description: 'Documents a second. Default: source.copy_rate.', maximum: 2147483647, minimum: 0, type: integer}
                        repair: {description: true repairs the differences that a comparison finds., type: boolean}
                      type: object
                    # end config
                env:
                  description: The variables that config uses, by name.
                  type: object
                  maxProperties: 100
                  additionalProperties: *secretKey
                files:
                  description: Files beside the configuration, by the names that config uses.
                  type: object
                  maxProperties: 100
                  additionalProperties: *secretKey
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
