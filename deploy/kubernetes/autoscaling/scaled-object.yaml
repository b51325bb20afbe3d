apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: cell
spec:
  scaleTargetRef: {name: cell}
  minReplicaCount: 2
  maxReplicaCount: 32
  triggers:
    # With an average of 1 for each pod, the count of pods is the balancer's number.
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://balancer.zonemesh:8000/v1/status
        valueLocation: wanted_servers
        targetValue: "1"
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The balancer has damped its number already. It names one server at a time to remove.
        scaleDown:
          stabilizationWindowSeconds: 15
          policies:
            - {type: Pods, value: 1, periodSeconds: 30}
