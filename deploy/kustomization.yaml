# Two replicas of Medusa behind nginx. They need a Postgres, named in a secret:
#
#   kubectl create namespace medusa
#   kubectl -n medusa create secret generic medusa --from-literal=DATABASE_URL='postgres://…?sslmode=verify-full'
#   kubectl apply -k deploy
#   kubectl -n medusa exec medusa-1 -- medusa keys create
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: medusa
resources:
  - replicas.yaml
  - balancer.yaml
configMapGenerator:
  - name: balancer
    files:
      - default.conf=nginx.conf
images:
  # Build the project's Dockerfile, push it to your registry, and name it here.
  - name: medusa
    newName: registry.example/medusa
    newTag: 0.1.0
