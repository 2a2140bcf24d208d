"""What surrounds a deployed agent: the installed PCP, pmproxy and Grafana."""
