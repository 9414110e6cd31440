# Removes what kubernetes-patch.yaml added: kubectl patch statefulset mysql --patch-file kubernetes-unpatch.yaml
spec:
  template:
    spec:
      containers: [{name: tailrace, $patch: delete}]
      volumes: [{name: tailrace, $patch: delete}]
