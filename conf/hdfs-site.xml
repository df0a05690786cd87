<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Make this false if fs.defaultFS is an existing HDFS, S3 or a shared file system. -->
  <property>
    <name>millrace.dfs.managed</name>
    <value>true</value>
  </property>

  <!-- With fewer workers than this, the missing copies are made as workers join. -->
  <property>
    <name>dfs.replication</name>
    <value>3</value>
  </property>

  <!-- For stock Java clients that read this directory: wait up to a minute for a namenode that restarts. -->
  <property>
    <name>dfs.client.retry.policy.enabled</name>
    <value>true</value>
  </property>
  <property>
    <name>dfs.client.retry.policy.spec</name>
    <value>1000,60</value>
  </property>
</configuration>
