apiVersion: v2
name: tailrace
description: Keeps Elasticsearch or OpenSearch equal to MySQL or MariaDB
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
