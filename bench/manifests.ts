// Ordinary Kubernetes manifests, which have nothing to do with a node's configuration.

function header(apiVersion: string, kind: string, name: string): string {
  return `apiVersion: ${apiVersion}
kind: ${kind}
metadata:
  name: ${name}
  namespace: shop
  labels:
    app.kubernetes.io/name: ${name}
    app.kubernetes.io/part-of: shop
`;
}

function deployment(name: string): string {
  return `${header('apps/v1', 'Deployment', name)}spec:
  replicas: 3
  selector:
    matchLabels: {app: ${name}}
  template:
    metadata:
      labels: {app: ${name}}
    spec:
      serviceAccountName: ${name}
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: server
          image: registry.example.com/shop/${name}:1.4.2
          args: [--port=8080, --log-level=info]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: ${name}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
`;
}

function service(name: string): string {
  return `${header('v1', 'Service', name)}spec:
  selector: {app: ${name}}
  ports:
    - name: http
      port: 80
      targetPort: http
`;
}

function configMap(name: string): string {
  return `${header('v1', 'ConfigMap', name)}data:
  LOG_FORMAT: json
  server.conf: |
    [server]
    name = ${name}
    timeout = 30s
`;
}

function role(name: string): string {
  return `${header('rbac.authorization.k8s.io/v1', 'Role', name)}rules:
  - apiGroups: [""]
    resources: [configmaps, pods]
    verbs: [get, list, watch]
---
${header('v1', 'ServiceAccount', name)}`;
}

export function unrelatedManifest(name: string, index: number): string {
  const kinds = [deployment, service, configMap, role];
  return (kinds[index % kinds.length] ?? deployment)(name);
}
