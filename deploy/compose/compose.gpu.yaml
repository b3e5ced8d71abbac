# docker compose -f compose.yaml -f compose.gpu.yaml up --build --wait
services:
  retentive:
    image: retentive:gpu
    build:
      args: {FLAVOUR: gpu}
    environment:
      RETENTIVE_DEVICE: cuda
    shm_size: 4g
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
