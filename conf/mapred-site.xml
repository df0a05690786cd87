<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- "local" runs each job inside its own process instead. -->
  <property>
    <name>mapreduce.jobtracker.address</name>
    <value>127.0.0.1:8021</value>
  </property>
</configuration>
