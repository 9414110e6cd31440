// Package deploy holds the image, the sidecars, the Helm chart and the operator's module.
// Its tests of containers need a Docker engine and the build tag deploy: run `make test-deploy`.
package deploy
